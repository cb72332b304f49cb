from desktop.commands import main

main()
