from callproof_cli.main import main

main(prog_name="callproof")
