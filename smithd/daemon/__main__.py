from smithd.daemon.main import main

main()
