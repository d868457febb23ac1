"""The methods that bound a distance, and how they are chosen, steered and combined. See docs/bounds.md."""
