from dpm3d.cli import main

main()
