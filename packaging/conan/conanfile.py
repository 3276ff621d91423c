"""Builds the checkout that holds this recipe: `conan create packaging/conan`."""

import re
import shutil
from pathlib import Path
from typing import Any, ClassVar

from conan import ConanFile
from conan.errors import ConanException
from conan.tools.cmake import CMake, CMakeToolchain, cmake_layout
from conan.tools.files import copy

required_conan_version = ">=2.0"

FILES = ["CMakeLists.txt", "Cargo.lock", "Cargo.toml", "LICENSE-APACHE", "LICENSE-MIT", "build.rs"]
# Cargo reads every member of the workspace, and looks for each benchmark.
FOLDERS = ["benches", "cmake", "crates", "include", "src"]


class Relaykit(ConanFile):
    name = "relaykit"
    description = "A relay client for games: token framing, failover and region pings"
    license = "MIT OR Apache-2.0"
    package_type = "library"
    # Conan replaces these two with objects of its own.
    settings: Any = "os", "arch", "compiler", "build_type"
    options: ClassVar[Any] = {"shared": [True, False]}
    default_options: ClassVar = {"shared": False}
    no_copy_source = True

    def _checkout(self) -> Path:
        return Path(str(self.recipe_folder)).parents[1]

    def set_version(self) -> None:
        manifest = (self._checkout() / "Cargo.toml").read_text(encoding="utf-8")
        found = re.search(r'^version = "(.+)"', manifest, re.MULTILINE)
        if not found:
            raise ConanException("Cargo.toml has no version")
        self.version = found[1]

    def export_sources(self) -> None:
        for name in FILES:
            shutil.copy2(self._checkout() / name, self.export_sources_folder)
        for name in FOLDERS:
            shutil.copytree(self._checkout() / name, Path(self.export_sources_folder, name))

    def configure(self) -> None:
        # The library's interface is C.
        self.settings.rm_safe("compiler.cppstd")
        self.settings.rm_safe("compiler.libcxx")

    def package_id(self) -> None:
        # Every build type gets the same optimised library.
        del self.info.settings.build_type

    def layout(self) -> None:
        cmake_layout(self)

    def generate(self) -> None:
        toolchain = CMakeToolchain(self)
        toolchain.cache_variables["RELAYKIT_SHARED"] = bool(self.options.shared)
        toolchain.cache_variables["RELAYKIT_BUILD_TESTS"] = False
        toolchain.generate()

    def build(self) -> None:
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def package(self) -> None:
        CMake(self).install()
        copy(self, "LICENSE-*", self.source_folder, Path(self.package_folder, "licenses"))

    def package_info(self) -> None:
        # CMake gets the installed package files, and so all three targets.
        self.cpp_info.set_property("cmake_find_mode", "none")
        self.cpp_info.builddirs = ["lib/cmake/relaykit"]
        # The rest is for other build systems.
        is_shared = bool(self.options.shared)
        is_msvc = (Path(self.package_folder) / "lib/relaykit.dll.lib").exists()
        self.cpp_info.libs = ["relaykit.dll" if is_msvc else "relaykit"]
        if not is_shared:
            static = (Path(self.package_folder) / "lib/pkgconfig/relaykit.pc").read_text(encoding="utf-8")
            self.cpp_info.system_libs = [a or b for a, b in re.findall(r" -l(\S+)| (\w+)\.lib\b", static)]
