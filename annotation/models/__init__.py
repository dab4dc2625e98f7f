from annotation.models.audits import Audit, AuditItem, AuditVerdict
from annotation.models.images import Category, Image, ImagePath, Referral, Status, Verdict
from annotation.models.jobs import Job
from annotation.models.labels import Classifier, Label
from annotation.models.money import Budget
from annotation.models.projects import Project
from annotation.models.questions import Question, Round
from annotation.models.tunings import Tuning
from annotation.models.work import Answer, Assignment, Worker

__all__ = [
    "Answer",
    "Assignment",
    "Audit",
    "AuditItem",
    "AuditVerdict",
    "Budget",
    "Category",
    "Classifier",
    "Image",
    "ImagePath",
    "Job",
    "Label",
    "Project",
    "Question",
    "Referral",
    "Round",
    "Status",
    "Tuning",
    "Verdict",
    "Worker",
]
