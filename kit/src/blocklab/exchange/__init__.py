"""How a server on the hub reaches the course service. Nothing else in the kit imports this."""
