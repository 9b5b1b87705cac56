"""What `cmake --install` leaves can be found, compiled against, linked and run."""

import re

import pytest

RUN_MODEL = "$ROOT/examples/run_model.c"
DIGITS = "$ROOT/examples/digits/digits.pt2"

# Uses each macro and template, which an include alone would not compile.
CALLS = r"""
#include <stdio.h>
/* As <dlpack/dlpack.h> has it. */
typedef struct DLManagedTensorVersioned { int version; } DLManagedTensorVersioned;
int main(void) {
  wk_scope outer = wk_scope_begin(), inner = wk_scope_begin();
  wk_tensor *x = wk_fill_(wk_tensor_empty(WK_FLOAT32, WK_SHAPE(2, 3)), wk_box_int(2));
  wk_box both = wk_box_list(WK_BOXES(wk_box_tensor(x), wk_box_tensor(wk_add(x, x))));
  wk_tensor *y = wk_scope_end(inner, wk_reshape(wk_cat(both), WK_INTS(-1)));
  DLManagedTensorVersioned *shared = wk_tensor_to_dlpack(y);
  wk_tensor *sum = wk_retain(wk_sum_default(wk_tensor_from_dlpack(shared), WK_NONE));
  wk_scope_end(outer, NULL);
  printf("%g", wk_error_take(NULL) ? 0 : *(float *)wk_tensor_array(sum).data);
  wk_release(sum);
  return 0;
}
"""


def check_program(shell, program, shared):
    assert re.search(r"^1: (0\.9|1\.0)", shell(f"{program} {DIGITS}"), re.MULTILINE)
    assert ("[libwick.so.0]" in shell(f"readelf -d {program}")) == shared


@pytest.mark.parametrize("package", ["wick", "wick-static"])
def test_a_pkg_config_line_links(shell, package):
    shell(f"cc {RUN_MODEL} $(pkg-config --cflags --libs {package})")
    check_program(shell, "./a.out", shared=package == "wick")


def test_a_cmake_project_links_either_library(shell):
    (shell.folder / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.18)
        project(user C)
        find_package(wick 0.1 REQUIRED COMPONENTS static opinfo)
        foreach(kind wick static)
          add_executable(with_${kind} run_model.c)
          target_link_libraries(with_${kind} PRIVATE wick::${kind})
        endforeach()
        add_executable(with_opinfo opinfo.c)
        target_link_libraries(with_opinfo PRIVATE wick::opinfo)
    """)
    (shell.folder / "opinfo.c").write_text("""
        #include <wick/opinfo.h>
        int main(void) {
          wk_opinfo_db *db;
          if (wk_opinfo_db_global(&db)) return 1;
          return wk_opinfo_check(wk_opinfo_db_find(db, "relu", NULL), NULL);
        }
    """)
    shell(f"cp {RUN_MODEL} . && cmake -S . -B build && cmake --build build")
    check_program(shell, "build/with_wick", shared=True)
    check_program(shell, "build/with_static", shared=False)
    shell("build/with_opinfo")


@pytest.mark.parametrize("compiler", ["cc -std=c99 -x c", "c++ -std=c++11 -x c++"])
def test_the_headers_are_clean_alone_and_together(shell, compiler):
    strict = f"{compiler} -pedantic -Wall -Wextra -Wshadow -Wconversion -Werror"
    includes = ""
    for header in sorted((shell.prefix / "include" / "wick").iterdir()):
        include = f"#include <wick/{header.name}>"
        shell(f"echo '{include}' | {strict} -fsyntax-only $(pkg-config --cflags wick) -")
        includes += f"{include}\n"
    (shell.folder / "calls").write_text(includes + CALLS)
    assert shell(f"{strict} calls $(pkg-config --cflags --libs wick) && ./a.out") == "36"


def symbols(shell, options, library):
    lines = shell(f"nm --defined-only --portability {options} {shell.libraries / library}")
    return {line.split()[0] for line in lines.splitlines() if line and not line.endswith(":")}


def test_the_libraries_define_what_the_headers_declare_and_no_foreign_name(shell):
    headers = "".join(file.read_text() for file in (shell.prefix / "include" / "wick").iterdir())
    declared = set(re.findall(r"^WK_API [^(]*?(\w+)\(", headers, re.MULTILINE))
    exported = symbols(shell, "--dynamic", "libwick.so")
    assert {"wk_runner_run", "wk_scope_begin"} <= exported <= declared
    everything = symbols(shell, "--extern-only", "libwick.a")
    assert exported == declared & everything
    everything |= symbols(shell, "--extern-only", "libwick_opinfo.a")
    assert {name for name in everything if not name.startswith("wk_")} == set()


def test_the_manual_page_has_every_option(shell):
    page = (shell.prefix / "share/man/man1/wick.1").read_text().replace("\\-", "-")
    assert page.startswith(".TH WICK 1") and "`" not in page and "\n|" not in page
    for command in ("run", "inspect", "bench", "opcheck"):
        options = re.findall(r"^  (--?[a-z]+)", shell(f"wick {command} --help"), re.MULTILINE)
        assert options and [option for option in options if option not in page] == []


def test_a_host_that_unloads_and_reloads_the_library_loses_no_memory(shell):
    (shell.folder / "host.c").write_text(r"""
        #include <dlfcn.h>
        #include <malloc.h>
        #include <stdio.h>
        #include <wick/wick.h>
        #define FIND(name) ((__typeof__(&name))dlsym(library, #name))
        int main(int count, char **words) {
          for (int i = 0; i < 20; i++) {
            void *library = dlopen(words[1], RTLD_NOW);
            wk_program *program;
            if (FIND(wk_program_load)(words[2], NULL, &program)) return 1;
            FIND(wk_program_free)(program);
            dlclose(library);
            printf("%zu\n", mallinfo2().uordblks);
          }
        }
    """)
    shell("cc host.c $(pkg-config --cflags wick) -ldl")
    used = [int(line) for line in shell(f"./a.out {shell.libraries}/libwick.so {DIGITS}").split()]
    assert used[-1] - used[9] < 100_000


def test_only_libwick_dist_links_mpi_and_it_needs_nothing_of_wicks(shell):
    assert "libmpi" not in shell(f"readelf -d {shell.libraries}/libwick.so $(which wick)")
    assert "libmpi" in shell(f"readelf -d {shell.libraries}/libwick_dist.so")
    assert symbols(shell, "--dynamic", "libwick_dist.so") == {"wk_transport_mpi"}
    assert "wk_" not in shell(f"nm --dynamic --undefined-only {shell.libraries}/libwick_dist.so")


def test_a_group_is_made_without_mpis_header(shell):
    (shell.folder / "ranks.c").write_text("""
        #include <stdio.h>
        #include <wick/dist.h>
        int main(void) {
          wk_group *world;
          if (wk_group_world(wk_transport_mpi(), &world)) return 1;
          printf("%d", wk_group_size(world));
          return wk_group_free(world);
        }
    """)
    mpirun = "mpirun -n 2"
    assert shell(f"cc ranks.c $(pkg-config --cflags --libs wick-dist) && {mpirun} ./a.out") == "22"
    assert "output_0" in shell(f"env -u LD_LIBRARY_PATH {mpirun} wick run {DIGITS} --shard")
