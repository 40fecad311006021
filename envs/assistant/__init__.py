"""``LongTaskAssistant-v0``: a world of apps and tools."""
