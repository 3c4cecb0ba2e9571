#!/bin/bash
# Programs that were linked to another MPI run on Dunlin.
# shellcheck disable=SC2016 # ranks expand their own variables
# shellcheck source=tests/support/check.sh
source "$(dirname "$0")/../support/check.sh"

cat > other.c << 'END'
#include <string.h>
int MPI_Get_library_version(char *text, int *length) { strcpy(text, "Another"); return *length = 0; }
END
cat > program.c << 'END'
#include <stdio.h>
int MPI_Get_library_version(char *text, int *length);
int main(void) { char text[8192]; int length; MPI_Get_library_version(text, &length); printf("%.6s\n", text); }
END
read -ra compiler <<< "${DUNLIN_CC:-cc}"
for name in libmpi.so.12 libmpich.so.12 libmpi.so.0 libmpi{,ch}cxx.so.12 libmpi.so libmpi_abi.so.1; do
    cc -shared -fPIC -Wl,-soname,"$name" -o "$name" other.c
    "${compiler[@]}" -o program program.c "./$name" -Wl,-z,now,--disable-new-dtags,-rpath,"$scratch"
    gives 'Anothe' ./program
    gives 'Dunlin|Dunlin' mpiexec -n 2 ./program
done
gives 'Dunlin' mpiexec sh -c 'cd / && "$0"' "$scratch/program"
gives 'Anothe' mpiexec --no-redirect ./program
gives 'Dunlin' dunlin-run ./program
gives '-n a b' dunlin-run -- sh -c 'echo "$0 $1"' -n 'a b'
fails 127 'dunlin-run: cannot run missing' dunlin-run missing
gives 0 mpiexec awk '/libmpi/ { loaded++ } END { print loaded + 0 }' /proc/self/maps

# Code that uses the removed C++ bindings keeps their library, which then calls Dunlin.
cc -shared -fPIC -Wl,-soname,libmpi.so.12 -o libmpi.so.12 other.c
cc -shared -fPIC -Dmain=_ZN3MPI4InitEv -Wl,-soname,libmpicxx.so.12 -o libmpicxx.so.12 program.c \
    ./libmpi.so.12 -Wl,-rpath,"$scratch"
echo 'void _ZN3MPI4InitEv(void); int main(void) { _ZN3MPI4InitEv(); }' > bindings.c
"${compiler[@]}" -o bindings bindings.c ./libmpicxx.so.12 -Wl,-rpath,"$scratch"
gives 'Anothe' ./bindings
gives 'Dunlin' mpiexec ./bindings

# Open MPI is refused in one line, however it comes to be loaded.
cc -shared -fPIC -Wl,-soname,libmpi.so.40 -o libmpi.so.40 other.c
cc -o open program.c ./libmpi.so.40 -Wl,-rpath,"$scratch"
cc -shared -fPIC -o module.so program.c ./libmpi.so.40 -Wl,-rpath,"$scratch"
why='is linked to Open MPI \(libmpi.so.40\), .*; rebuild it'
fails 126 "open $why" mpiexec -n 3 ./open
fails 126 "open $why" mpiexec -n 3 sh -c './open; echo carried on'
fails 126 "open $why" mpiexec -n 2 python3 -c 'import subprocess; subprocess.run("./open")'
fails 126 "module.so $why" mpiexec -n 2 python3 -c 'import ctypes; ctypes.CDLL("./module.so")'
fails 126 "module.so $why" mpiexec -n 2 -genv LD_PRELOAD "$scratch/module.so" \
    -genv ASAN_OPTIONS verify_asan_link_order=0 true
gives 'Anothe' mpiexec --no-redirect ./open
for name in libmpi_{mpifh,usempif08,cxx}.so.40; do
    cc -shared -fPIC -Wl,-soname,"$name" -o bindings.so other.c
    cc -o open program.c ./bindings.so
    fails 126 "open is linked to Open MPI \($name\)" mpiexec -n 2 ./open
done

# The user's own auditor stays, and nesting adds no second one.
echo 'unsigned la_version(unsigned version) { return version; }' | cc -shared -fPIC -o own.so -xc -
gives 'Dunlin' mpiexec -genv LD_AUDIT "$scratch/own.so" ./program
gives "$scratch/own.so:$build/lib/libdunlin_redirect.so" \
    mpiexec -genv LD_AUDIT "$scratch/own.so" mpiexec printenv LD_AUDIT

# An auditor leaves less static thread-local storage than an allocator or a sanitizer needs.
echo '__thread char area[3000]; char *get(void) { return area; }' |
    cc -shared -fPIC -ftls-model=initial-exec -o allocator.so -xc -
gives 'loaded' mpiexec -genv LD_PRELOAD "$scratch/allocator.so" echo loaded
echo '__thread char area[800000]; char *get(void) { return area; }' |
    cc -shared -fPIC -ftls-model=initial-exec -o libtsan.so.99 -xc -
echo 'char *get(void); int main(void) { return *get(); }' | cc -o sanitized -xc - -xnone ./libtsan.so.99
gives '' mpiexec ./sanitized

# With an old glibc, where it is slow, only programs that need the auditor get it.
echo 'const char *gnu_get_libc_version(void) { return "2.28"; }' | cc -shared -fPIC -o old.so -xc -
echo 'char *getenv(const char *); int puts(const char *);
    int main(void) { puts(getenv("LD_AUDIT") ? "audited" : "plain"); }' > audit.c
cc -o own audit.c -Wl,-rpath,"$build/lib"
cc -o mixed audit.c -Wl,-rpath,"$scratch:$build/lib"
old=(env "LD_PRELOAD=$scratch/old.so" ASAN_OPTIONS=verify_asan_link_order=0 mpiexec)
gives plain "${old[@]}" -genv LD_LIBRARY_PATH "/missing:$build/lib" ./own
gives audited "${old[@]}" -genv LD_LIBRARY_PATH "/missing:$scratch" ./own
gives audited "${old[@]}" ./mixed
gives Dunlin "${old[@]}" ./program
