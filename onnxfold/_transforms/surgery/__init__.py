"""The edits that the user asks for."""
