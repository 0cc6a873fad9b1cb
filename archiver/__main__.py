import gc
import signal


def main() -> None:
    # Until the command line is imported and handles Ctrl-C itself, Ctrl-C ends the process without a traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.disable()  # Loading modules makes no garbage. `tune_interpreter` starts the collector again.
    from archiver.cli import app

    app.main()


if __name__ == "__main__":
    main()
