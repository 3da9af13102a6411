from persona_serve.cli import main

main()
