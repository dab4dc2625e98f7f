#!/usr/bin/env python
from poser_site.cli import main

if __name__ == "__main__":
    main()
