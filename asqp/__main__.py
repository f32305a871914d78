from asqp.cli.main import main

main(prog_name="asqp")
