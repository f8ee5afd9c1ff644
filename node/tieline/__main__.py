import sys


def main() -> int:
    # A hook runs on every turn and a bridge all day, so neither loads the rest of the CLI.
    arguments = sys.argv[1:]
    if not {"-h", "--help"} & set(arguments):
        if arguments[:1] == ["hook"]:
            from tieline.cli.agent.hook import main as hook

            return hook(arguments[1:])
        if arguments[:1] == ["mcp"]:
            from tieline.cli.agent.bridge import main as bridge

            return bridge(arguments[1:])
    from tieline.cli import parser

    return parser.main(arguments)


if __name__ == "__main__":
    sys.exit(main())
