"""Model selection by offline replay."""
