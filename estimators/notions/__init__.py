"""The estimators beyond total variation: laws, divergences, hitting and relaxation. See docs/notions.md."""
