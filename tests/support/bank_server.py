"""An MCP server made with the official SDK. Each tool answers with what it was given."""

from mcp.server.mcpserver import MCPServer


def bank():
    server = MCPServer("bank", log_level="CRITICAL")

    @server.tool()
    def transfer(account: str, amount: int, dry_run: bool = False) -> str:
        return repr((account, amount, dry_run))

    @server.tool()
    def tag(labels: str | list[str], note: str | None = "") -> str:
        return repr((labels, note))

    return server


if __name__ == "__main__":
    bank().run()
