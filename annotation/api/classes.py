"""A project's classes."""

from django.db import transaction
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, status
from rest_framework.decorators import action
from rest_framework.generics import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import MOST_IDS, ProjectViewSet, done, id_field, valid
from annotation.models import Category, Role, Status
from annotation.services import classes, figures


class NameSerializer(serializers.Serializer):
    id = serializers.IntegerField(read_only=True)
    name = serializers.CharField(max_length=Category.NAME_LENGTH)


class ClassSerializer(NameSerializer):
    status = serializers.ChoiceField(Status.values)
    aliases = NameSerializer(many=True, help_text="The classes that were merged into it.")
    images = serializers.IntegerField()
    expert = serializers.IntegerField(help_text="Of its images, those that an expert labelled.")
    crowd = serializers.IntegerField()
    model = serializers.IntegerField()
    confidence = serializers.FloatField(allow_null=True, help_text="The mean, over the others.")


class NewClassesSerializer(serializers.Serializer):
    names = serializers.ListField(
        child=serializers.CharField(max_length=Category.NAME_LENGTH),
        min_length=1,
        max_length=MOST_IDS,
    )


class AddedSerializer(serializers.Serializer):
    classes = NameSerializer(many=True)


class MergeSerializer(serializers.Serializer):
    into = id_field(allow_null=True, help_text="A class's id; none takes a merged class out again.")


@extend_schema(tags=["Classes"])
class ClassesView(ProjectViewSet):
    queryset = Category.objects.all()
    serializer_class = ClassSerializer
    role = Role.EXPERT

    def list(self, request: Request, **_: int) -> Response:
        """Every class, with how many images it has from each source."""
        page = self.paginate_queryset(figures.by_class(self.project))
        return self.get_paginated_response(ClassSerializer(page, many=True).data)

    @extend_schema(request=NewClassesSerializer, responses={201: AddedSerializer})
    @transaction.atomic
    def create(self, request: Request, **_: int) -> Response:
        """Adds classes that are still to get their seeds."""
        made = [
            classes.called(self.project, name)
            for name in valid(NewClassesSerializer, request.data)["names"]
        ]
        return Response(AddedSerializer({"classes": made}).data, status.HTTP_201_CREATED)

    @extend_schema(request=NameSerializer, responses=NameSerializer)
    def partial_update(self, request: Request, **_: int) -> Response:
        """Renames a class."""
        category = self.get_object()
        classes.rename(category, valid(NameSerializer, request.data)["name"])
        return Response(NameSerializer(category).data)

    def destroy(self, request: Request, **_: int) -> Response:
        """Deletes a class that has never been used, but for the caller's own undone labels."""
        classes.delete(self.get_object(), self.user)
        return done()

    @extend_schema(request=MergeSerializer, responses={204: None})
    @action(["post"], True)
    def merge(self, request: Request, **_: int) -> Response:
        """Makes this class another name for a second one. No evidence is changed."""
        category, into = self.get_object(), valid(MergeSerializer, request.data)["into"]
        classes.merge(category, get_object_or_404(self.rows(), pk=into) if into else None)
        return done()
