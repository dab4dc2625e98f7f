from poser_site.cli import main

main()
