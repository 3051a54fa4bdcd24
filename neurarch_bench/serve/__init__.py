"""The same grading as the reward, over HTTP and over MCP."""
