"""`python -m wsabie_text` is the `wsabie` command."""

from wsabie_text.cli import main

if __name__ == "__main__":
    main(prog_name="wsabie")
