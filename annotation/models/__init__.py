from annotation.models.audits import Audit, AuditItem, AuditVerdict
from annotation.models.detectors import Attribute, Background, Exemplar, Grid, Step
from annotation.models.images import Category, Claim, Image, ImagePath, Referral, Status, Verdict
from annotation.models.imports import Import, Piece
from annotation.models.installation import Address
from annotation.models.jobs import Job
from annotation.models.labels import Analysis, Classifier, Label, Progress
from annotation.models.members import Invitation, Membership, Role
from annotation.models.money import Budget
from annotation.models.payments import Bonus, Campaign, Entry, Submission
from annotation.models.projects import Project
from annotation.models.questions import Question, Round
from annotation.models.tunings import Tuning
from annotation.models.work import Answer, Assignment, Belief, Report, Visit, Worker

__all__ = [
    "Address",
    "Analysis",
    "Answer",
    "Assignment",
    "Attribute",
    "Audit",
    "AuditItem",
    "AuditVerdict",
    "Background",
    "Belief",
    "Bonus",
    "Budget",
    "Campaign",
    "Category",
    "Claim",
    "Classifier",
    "Entry",
    "Exemplar",
    "Grid",
    "Image",
    "ImagePath",
    "Import",
    "Invitation",
    "Job",
    "Label",
    "Membership",
    "Piece",
    "Progress",
    "Project",
    "Question",
    "Referral",
    "Report",
    "Role",
    "Round",
    "Status",
    "Step",
    "Submission",
    "Tuning",
    "Verdict",
    "Visit",
    "Worker",
]
