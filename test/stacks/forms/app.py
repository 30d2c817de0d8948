"""A Django site with sign-in, sessions, CSRF and one form. Its argument is a folder for the database; it prints its port.

/plain/, /htmx/, /htmx2/, /turbo/ and /frame/ have the same form, each sent in its own way.
"""

import hashlib
import logging
import sys

import django
from django.conf import settings

settings.configure(
    SECRET_KEY="only for tests",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    LOGIN_URL="/login/",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{sys.argv[1]}/db"}},
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions"],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
    LOGGING_CONFIG=None,
)
django.setup()
logging.disable(logging.WARNING)

# Models can be imported only after the setup.
from django import forms
from django.contrib import auth
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.template import engines
from django.urls import path

HEAD = """<!doctype html><html lang="en"><head><meta charset="utf-8"><title>Notes</title><link rel="icon" href="data:,">
<script type="module">
import { swManager } from '/outbox/outbox-client.js';
window.swManager = swManager;
window.ready = swManager.register('/sw.js');
</script>
{% if script %}<script src="/{{ script }}.js"></script>{% endif %}</head><body>"""
SIGN_IN = HEAD + '<form method="post">{% csrf_token %}{{ form.as_p }}<button id="send">Sign in</button></form>'
FORM = """<form method="post" action="/{{ client }}/" enctype="multipart/form-data"
{% if script == 'htmx' or script == 'htmx2' %}hx-post="/{{ client }}/" hx-encoding="multipart/form-data" hx-swap="outerHTML"
hx-headers='{"X-CSRFToken": "{{ csrf_token }}"}'{% endif %}>{% csrf_token %}{{ form.as_p }}<button id="send">Add</button></form>"""
NOTES = (
    HEAD
    + "<main>{% if client == 'frame' %}<turbo-frame id='note'>{% endif %}"
    + FORM
    + """{% if client == 'frame' %}</turbo-frame>{% endif %}</main>
<form method="post" action="/logout/" data-turbo="false">{% csrf_token %}<button id="leave">Sign out</button></form>"""
)
SCRIPTS = {"htmx": "htmx", "htmx2": "htmx2", "turbo": "turbo", "frame": "turbo"}

notes = []


class NoteForm(forms.Form):
    text = forms.CharField()
    file = forms.FileField(required=False)

    def clean_text(self):
        if "spam" in self.cleaned_data["text"]:
            raise forms.ValidationError("No spam, please.")
        return self.cleaned_data["text"]


def render(request, source, status=200, **context):
    return HttpResponse(engines["django"].from_string(source).render(context, request), status=status)


def sign_in(request):
    form = AuthenticationForm(request, request.POST or None)
    if form.is_valid():
        auth.login(request, form.get_user())
        return redirect(request.GET.get("next", "/plain/"))
    return render(request, SIGN_IN, form=form)


def sign_in_by_link(request, name):
    auth.login(request, User.objects.get(username=name))
    return redirect("/plain/")


def sign_out(request):
    auth.logout(request)
    return redirect("/login/")


@login_required
def add_note(request, client):
    form = NoteForm(request.POST or None, request.FILES or None)
    is_fragment = "HX-Request" in request.headers
    if form.is_valid():
        file = form.cleaned_data["file"]
        digest = [hashlib.sha256(file.read()).hexdigest()] if file else []
        notes.append([request.user.username, form.cleaned_data["text"], *digest])
        if not is_fragment:
            return redirect(f"/{client}/?added={len(notes)}")
        form = NoteForm()
    script = SCRIPTS.get(client)
    status = 422 if form.errors and script == "turbo" else 200
    return render(request, FORM if is_fragment else NOTES, status, form=form, client=client, script=script)


def end_sessions(request):
    Session.objects.all().delete()
    return JsonResponse({})


urlpatterns = [
    # The outbox probes this with HEAD, to which Django 3.2's own server would wrongly send a body.
    path("", lambda request: HttpResponse()),
    path("login/", sign_in),
    path("link/<name>/", sign_in_by_link),
    path("logout/", sign_out),
    path("test/notes", lambda request: JsonResponse(notes, safe=False)),
    path("test/end-sessions", end_sessions),
    path("<client>/", add_note),
]

call_command("migrate", verbosity=0)
for username in ["ann", "bob"]:
    User.objects.create_user(username, password="correct horse")
connection.close()
server = ThreadedWSGIServer(("127.0.0.1", 0), WSGIRequestHandler)
server.set_app(get_wsgi_application())
print(server.server_port, flush=True)
server.serve_forever()
