from configparser import ConfigParser

from setuptools import setup

parser = ConfigParser()
parser.read("settings.ini", encoding="utf-8")
settings = parser["DEFAULT"]
notebooks, export, dev = (settings[f"{name}_requirements"].split() for name in ("notebook", "export", "dev"))

setup(
    version=settings["version"],
    description=settings["description"],
    install_requires=settings["requirements"].split(),
    extras_require={"notebooks": notebooks, "export": export, "dev": notebooks + export + dev},
)
