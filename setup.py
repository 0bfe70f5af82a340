from configparser import ConfigParser

from setuptools import setup

parser = ConfigParser()
parser.read("settings.ini", encoding="utf-8")
settings = parser["DEFAULT"]
notebooks = settings["notebook_requirements"].split()

setup(
    version=settings["version"],
    description=settings["description"],
    install_requires=settings["requirements"].split(),
    extras_require={"notebooks": notebooks, "dev": notebooks + settings["dev_requirements"].split()},
)
