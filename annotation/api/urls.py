from django.urls import path
from rest_framework.routers import SimpleRouter

from annotation.api import (
    audits,
    classes,
    crowd,
    detectors,
    experts,
    exports,
    figures,
    images,
    imports,
    members,
    payments,
    projects,
    questions,
    schema,
    work,
)

app_name = "api"
router = SimpleRouter(use_regex_path=False)
router.register("account", members.AccountView, "account")
router.register("projects", projects.ProjectsView, "projects")
router.register("projects/<int:project_id>", figures.FiguresView, "figures")
for name, view in {
    "imports": imports.ImportsView,
    "jobs": imports.JobsView,
    "images": images.ImagesView,
    "classes": classes.ClassesView,
    "verdicts": experts.VerdictsView,
    "queues": experts.QueuesView,
    "grids": experts.GridsView,
    "unknowns": experts.UnknownsView,
    "audit": audits.AuditView,
    "workers": crowd.WorkersView,
    "answers": crowd.AnswersView,
    "reports": crowd.ReportsView,
    "attributes": detectors.AttributesView,
    "exemplars": detectors.ExemplarsView,
    "campaigns": payments.CampaignsView,
    "submissions": payments.SubmissionsView,
    "bonuses": payments.BonusesView,
    "ledger": payments.LedgerView,
    "exports": exports.ExportsView,
    "members": members.MembersView,
    "invitations": members.InvitationsView,
}.items():
    router.register(f"projects/<int:project_id>/{name}", view, name)

urlpatterns = [
    path("work/next/", work.NextView.as_view(), name="work-next"),
    path("work/answers/", work.AnswersView.as_view(), name="work-answers"),
    path("work/sessions/", work.SessionsView.as_view(), name="work-sessions"),
    path("work/reports/", work.ReportsView.as_view(), name="work-reports"),
    path("work/erase/", work.EraseView.as_view(), name="work-erase"),
    *router.urls,
    path("questions/<uuid:pk>/", questions.QuestionView.as_view(), name="question"),
    path("schema/", schema.as_json, name="schema"),
    path("", schema.as_page, name="reference"),
]
