"""`python -m mixtime.experiments` is the `mixtime` command."""

from .cli import main

if __name__ == "__main__":
    raise SystemExit(main())
