"""Frameworks and MCP. Each module has an `instrument`, and only it imports its framework."""
