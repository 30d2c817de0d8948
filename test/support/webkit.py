"""A WebKitGTK browser for the tests, on a display of its own: webkit.py PROFILE_FOLDER [QUOTA_BYTES]

It reads commands from stdin and writes replies and events to stdout, one JSON object to a line.
webkit.js is the other end.
"""

import json
import os
import shutil
import subprocess
import sys

import gi


def start_display() -> str:
    """Xvfb picks a free display, and ends when its last client does."""
    options = "-displayfd 1 -terminate -nolisten tcp -screen 0 1024x768x24".split()
    xvfb = subprocess.Popen(["Xvfb", *options], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    return ":" + xvfb.stdout.readline().strip()


# Importing GTK opens the display.
os.environ["DISPLAY"] = start_display()
gi.require_versions({"Gdk": "3.0", "Gtk": "3.0", "WebKit2": "4.1"})
from gi.repository import Gdk, GLib, Gtk, WebKit2  # noqa: E402


def send(**message: object) -> None:
    print(json.dumps(message), flush=True)


class Tab:
    """Each public method is a command."""

    def __init__(self, number: int, opener: WebKit2.WebView) -> None:
        self.number = number
        self.files: list[str] = []
        scripts = WebKit2.UserContentManager()
        scripts.register_script_message_handler("driver")
        scripts.connect("script-message-received::driver", self._on_message)
        self.view = WebKit2.WebView(related_view=opener, settings=opener.get_settings(), user_content_manager=scripts)
        self.view.connect("load-changed", self._on_load_changed)
        self.view.connect("load-failed", self._on_load_failed)
        self.view.connect("run-file-chooser", self._on_file_chooser)
        self.view.connect("web-process-terminated", lambda *_: send(tab=number, event="crash"))
        self.window = Gtk.Window(default_width=800, default_height=600, child=self.view)
        self.window.show_all()

    def _on_message(self, _scripts: object, message: WebKit2.JavascriptResult) -> None:
        send(tab=self.number, **json.loads(message.get_js_value().to_string()))

    def _on_load_changed(self, view: WebKit2.WebView, stage: WebKit2.LoadEvent) -> None:
        if stage == WebKit2.LoadEvent.FINISHED:
            send(tab=self.number, event="load", value=view.get_uri())

    def _on_load_failed(self, _view: object, _stage: object, url: str, error: GLib.Error) -> bool:
        send(tab=self.number, event="loadfailed", value=f"{url}: {error.message}")
        return True

    def _on_file_chooser(self, _view: object, request: WebKit2.FileChooserRequest) -> bool:
        request.select_files(self.files)
        return True

    def _input(self, kind: Gdk.EventType, device: Gdk.Device, **fields: object) -> None:
        event = Gdk.Event.new(kind)
        event.set_device(device)
        for name, value in {"window": self.view.get_window(), **fields}.items():
            setattr(event, name, value)
        self.view.event(event)

    def add_script(self, source: str) -> None:
        """It runs at the start of every document."""
        script = WebKit2.UserScript(
            source, WebKit2.UserContentInjectedFrames.TOP_FRAME, WebKit2.UserScriptInjectionTime.START
        )
        self.view.get_user_content_manager().add_script(script)

    def goto(self, url: str) -> None:
        self.view.load_uri(url)

    def reload(self, ignore_cache: bool) -> None:
        if ignore_cache:
            self.view.reload_bypass_cache()
        else:
            self.view.reload()

    def run(self, source: str, call: int) -> None:
        """The script posts its own result. Only a failure to start it is reported from here."""

        def finish(view: WebKit2.WebView, result: object) -> None:
            try:
                view.evaluate_javascript_finish(result)
            except GLib.Error as error:
                send(call=call, error=error.message)

        self.view.evaluate_javascript(source, -1, None, None, None, finish)

    def choose_files(self, paths: list[str]) -> None:
        self.files = paths

    def key(self, key: str, down: bool) -> None:
        """A key that goes down again before it has come up is repeating."""
        keyval = Gdk.unicode_to_keyval(ord(key)) if len(key) == 1 else Gdk.keyval_from_name(key)
        keyboard = Gdk.Display.get_default().get_default_seat().get_keyboard()
        self._input(Gdk.EventType.KEY_PRESS if down else Gdk.EventType.KEY_RELEASE, keyboard, keyval=keyval)

    def click(self, x: float, y: float) -> None:
        pointer = Gdk.Display.get_default().get_default_seat().get_pointer()
        for kind in Gdk.EventType.BUTTON_PRESS, Gdk.EventType.BUTTON_RELEASE:
            self._input(kind, pointer, button=1, x=x, y=y, time=GLib.get_monotonic_time() // 1000 % 2**32)

    def resize(self, width: int, height: int) -> None:
        self.window.resize(width, height)

    def prefer_dark(self, dark: bool) -> None:
        Gtk.Settings.get_default().props.gtk_application_prefer_dark_theme = dark

    def show(self, visible: bool) -> None:
        self.view.set_visible(visible)

    def close(self) -> None:
        self.window.destroy()


def safari_settings() -> WebKit2.Settings:
    """Turns on `navigator.storage`, which Safari has and WebKitGTK leaves off."""
    settings = WebKit2.Settings()
    features = WebKit2.Settings.get_all_features()
    for feature in map(features.get, range(features.get_length())):
        if feature.get_identifier() in ("StorageAPI", "StorageAPIEstimate"):
            settings.set_feature_enabled(feature, True)
    return settings


def show_blank_page(view: WebKit2.WebView, url: str) -> None:
    """Returns once the page has loaded. The URL only names its origin, and is not fetched."""
    handler = view.connect("load-changed", lambda _, stage: stage == WebKit2.LoadEvent.FINISHED and Gtk.main_quit())
    view.load_html("", url)
    Gtk.main()
    view.disconnect(handler)


def main(folder: str, quota_bytes: str = "") -> None:
    # WebKit takes an origin's quota as a share of the disk, and a negative share means its default.
    share = int(quota_bytes) / shutil.disk_usage(folder).total if quota_bytes else -1
    data = WebKit2.WebsiteDataManager(
        base_data_directory=f"{folder}/data", base_cache_directory=f"{folder}/cache", origin_storage_ratio=share
    )
    context = WebKit2.WebContext(website_data_manager=data)
    # Every tab shares this view's process. WebKit runs a worker in a page's process if that has shown no other
    # site. This one has, so workers get a process of their own, which can be killed while the tabs live on.
    opener = WebKit2.WebView(web_context=context, settings=safari_settings())
    show_blank_page(opener, "http://opener.invalid/")
    # All test sites have one host. With no page of it open, the timer that ends one site's idle worker ends them all.
    show_blank_page(opener, "http://127.0.0.1/")
    send(call=0)
    tabs: dict[int, Tab] = {}

    def on_line(channel: GLib.IOChannel, _condition: object) -> bool:
        line = channel.readline()
        if not line:
            os._exit(0)
        number, command, *arguments = json.loads(line)
        if command == "open":
            tabs[number] = Tab(number, opener)
        else:
            getattr(tabs.pop(number) if command == "close" else tabs[number], command)(*arguments)
        return True

    GLib.io_add_watch(GLib.IOChannel.unix_new(0), GLib.PRIORITY_DEFAULT, GLib.IO_IN | GLib.IO_HUP, on_line)
    Gtk.main()


main(*sys.argv[1:])
