"""The labelling page: its data, the proposals that it shows, and its server."""
