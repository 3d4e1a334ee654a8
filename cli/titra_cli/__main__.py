from titra_cli.main import run

run()
