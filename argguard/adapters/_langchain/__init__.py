"""The parts of the LangChain adapter."""
