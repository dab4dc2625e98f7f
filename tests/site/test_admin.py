from django.contrib import admin
from django.core.management import call_command

from annotation.models import Answer
from tests.site.conftest import Person


def test_the_evidence_can_be_browsed_and_cannot_be_changed(start, admin_client):
    person = Person(start())
    person.answer(person.held()[0])

    for model in (each for each in admin.site._registry if each._meta.app_label == "annotation"):
        listing = f"/admin/annotation/{model._meta.model_name}/"
        assert admin_client.get(listing).status_code == 200, model
        for row in model.objects.all()[:1]:
            assert admin_client.get(f"{listing}{row.pk}/change/").status_code == 200, model
    answer = f"/admin/annotation/answer/{Answer.objects.get().pk}"
    assert admin_client.post(f"{answer}/change/", {"value": "idk"}).status_code == 403
    assert admin_client.post(f"{answer}/delete/", {"post": "yes"}).status_code == 403


def test_a_projects_settings_can_be_changed(draft, admin_client):
    url = f"/admin/annotation/project/{draft.pk}/change/"
    form = admin_client.get(url).context["adminform"].form
    values = {name: value for name in form.fields if (value := form[name].value()) is not None}

    admin_client.post(url, {**values, "noun": "moth", "max_rounds": 7})

    draft.refresh_from_db()
    assert (draft.noun, draft.settings.max_rounds) == ("moth", 7)


def test_the_migrations_match_the_models():
    call_command("makemigrations", "--check", "--dry-run")
