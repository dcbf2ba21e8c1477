"""The provider APIs: one codec for each, and the Turn that they all decode to. No I/O is done here.

bytes ─frames.py─► payloads ─Decoder─► Turn and its events ─holdback.py─► Encoder ─► payloads
"""
