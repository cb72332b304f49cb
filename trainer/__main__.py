from trainer.commands import main

main()
