"""Answers a request in its thread's session, and chats in the terminal."""

KIND = "turn"
