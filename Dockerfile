FROM python:3.11-slim-bookworm

ENV POSER_HOME=/data/poser HF_HOME=/data/models PYTHONUNBUFFERED=1
RUN useradd --create-home --uid 1000 poser && install -d -o poser /data

# PyTorch's own wheels bring the CUDA libraries, so one image serves with and without a GPU.
COPY constraints.txt /src/
RUN pip install --no-cache-dir --constraint /src/constraints.txt torch torchvision
COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src

USER poser
WORKDIR /data
EXPOSE 8000
CMD ["poser", "serve", "--host", "0.0.0.0"]
