"""Runs the page until the command is stopped."""

import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount

from fewlabel.app._guard import Guard
from fewlabel.app._routes import routes
from fewlabel.workflows import TargetOptions
from fewlabel.workflows.project import Project

_LOOPBACK = "127.0.0.1"


def serve(options: TargetOptions, port: int, browse: bool, tell: Callable[[str], None]) -> None:
    """Prints the address on standard output; `tell` gets all else. Port 0 is any free one."""
    with _listen(port) as listener, Project(options, tell) as project:
        token, ticket = secrets.token_urlsafe(24), secrets.token_urlsafe(24) if browse else None
        app = Guard(Starlette(routes=[Mount(f"/{token}", routes=routes(project))]), token, ticket)
        config = uvicorn.Config(app, log_level="error", lifespan="off", ws="none", proxy_headers=False)
        server, origin = uvicorn.Server(config), f"http://{_LOOPBACK}:{listener.getsockname()[1]}"
        # Off the main thread, uvicorn leaves signals to the command.
        serving = threading.Thread(target=server.run, args=([listener],), daemon=True)
        serving.start()
        try:
            print(f"{origin}/{token}/", flush=True)
            for note in project.warnings:
                tell(note)
            tell(f"Open that address. Answers are saved in {project.store.path}. Ctrl-C stops.")
            if ticket:  # a browser may hold up its caller until it is closed
                threading.Thread(target=webbrowser.open, args=(f"{origin}/{ticket}",), daemon=True).start()
            while serving.is_alive():
                serving.join(0.5)
        finally:
            server.should_exit = True
            project.stop_learning()
            serving.join()


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise ValueError(f"Port {port} cannot be used: {error.strerror}. Leave out --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply would wait 40 ms
    return listener
