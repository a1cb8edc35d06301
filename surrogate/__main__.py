from surrogate.cli import main

main(prog_name="surrogate")
