"""The HTTP library under each SDK. Their older releases use httpx, and their newer ones httpx2."""

import anthropic
import httpx
import httpx2
import openai
from google import genai


def _library_of(sdk):
    return httpx2 if issubclass(sdk.DefaultHttpxClient, httpx2.Client) else httpx


HTTP = {
    "openai": _library_of(openai),
    "responses": _library_of(openai),
    "anthropic": _library_of(anthropic),
    "gemini": httpx2 if hasattr(genai.types, "httpx2") else httpx,
}
