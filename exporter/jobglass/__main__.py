from jobglass.cli import main

main(prog_name="jobglass")
