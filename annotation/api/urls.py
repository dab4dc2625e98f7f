from django.urls import path

from annotation.api import questions, work

urlpatterns = [
    path("work/sessions/", work.SessionsView.as_view()),
    path("work/next/", work.NextView.as_view()),
    path("work/answers/", work.AnswersView.as_view()),
    path("questions/<uuid:pk>/", questions.QuestionView.as_view()),
]
