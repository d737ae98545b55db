"""A MariaDB server of the test's own, with the databases that `nova-manage` makes."""

import getpass
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

DATABASES = {"api": "nova_api", "cell0": "nova_cell0", "cell1": "nova"}
_PATH = f"{os.environ['PATH']}{os.pathsep}/usr/sbin"


def _program(name):
    if not (found := shutil.which(name, path=_PATH)):
        raise RuntimeError(f"{name} is missing; on Debian, run `apt-get install mariadb-server`")
    return found


def _output(command, text="", success=(0,)):
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if done.returncode not in success:
        raise RuntimeError(f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


class Server:
    """It listens on a socket in its own folder, and on no port."""

    def __init__(self, folder, nova_manage):
        self.socket, self._conf, self._manage = folder / "socket", folder / "nova.conf", nova_manage
        self._conf.write_text(
            f"[DEFAULT]\ntransport_url = fake:/\nstate_path = {folder}\n"
            f"[api_database]\nconnection = {self._url('api')}\n"
            f"[database]\nconnection = {self._url('cell1')}\n"
        )

    def _url(self, name):
        return f"mysql+pymysql://root@localhost/{DATABASES[name]}?unix_socket={self.socket}"

    def mysql(self, statements, name=None, form=("--batch",)):
        """What the command-line client prints."""
        client = _program("mariadb"), "--no-defaults", f"--socket={self.socket}", "--user=root"
        database = [DATABASES[name]] if name else []
        return _output([*client, "--protocol=socket", *form, *database], statements)

    def manage(self, *arguments, success=(0,)):
        return _output([self._manage, "--config-file", self._conf, *arguments], success=success)

    def create_schema(self):
        self.mysql("".join(f"CREATE DATABASE {name};" for name in DATABASES.values()))
        self.manage("api_db", "sync")
        self.manage("cell_v2", "map_cell0", "--database_connection", self._url("cell0"))
        self.manage("cell_v2", "create_cell", "--name", "cell1")
        self.manage("db", "sync")

    def insert(self, name, table, columns, rows):
        def literal(value):
            if isinstance(value, str):
                return f"CONVERT(X'{value.encode().hex()}' USING utf8mb4)"
            return "NULL" if value is None else str(value)

        titles = ", ".join(f"`{column}`" for column in columns)
        values = (", ".join(map(literal, row)) for row in rows)
        inserts = "".join(f"INSERT INTO {table} ({titles}) VALUES ({row});\n" for row in values)
        self.mysql(f"BEGIN;\n{inserts}COMMIT;", name)


@contextmanager
def running_server(nova_manage):
    # A socket's path may have about 100 bytes, which a folder of pytest's can exceed.
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        server, log = Server(folder, nova_manage), folder / "server.log"
        own = "--no-defaults", f"--datadir={folder / 'data'}", f"--user={getpass.getuser()}"
        _output([_program("mariadb-install-db"), *own, "--auth-root-authentication-method=normal"])
        command = [_program("mariadbd"), *own, "--skip-networking", f"--socket={server.socket}"]
        command += [f"--pid-file={folder / 'pid'}", f"--log-error={log}"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                while not (server.socket.exists() and "ready for connections" in log.read_text()):
                    if process.poll() is not None:
                        raise RuntimeError(f"MariaDB did not start:\n{log.read_text()}")
                    time.sleep(0.1)
                yield server
            finally:
                process.terminate()
