from baton_ls.cli.main import main

main()
