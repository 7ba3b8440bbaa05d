"""Prices, units, calendars and errors: the ideas every other package shares. Nothing here touches the user's files."""
