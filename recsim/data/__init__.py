"""The network, its identifiers and timestamps, splitting and sampling."""
