from hilum.api.cli import main

main()
