#!/bin/bash
# Runs a compiler with the flags for Dunlin's headers and library. The build fills in the values
# between at signs once for each of mpicc, mpicxx and the others. The rest is found from where
# this file lies, so an installation can be moved.
set -eu
self=$(readlink -f "$0")
prefix=${self%/*/*}
choice=${DUNLIN_@LANGUAGE@:-${MPICH_@LANGUAGE@:-${OMPI_@LANGUAGE@:-${I_MPI_@LANGUAGE@:-@COMPILER@}}}}
read -ra libraries <<< '@LIBRARIES@'

# Prints its arguments so that a shell would read them back unchanged. CMake understands only
# double quotes that open after the flag.
show() {
    local word flag words=()
    for word; do
        if [[ $word == *[\"\$\`\\!]* ]]; then
            printf -v word %q "$word"
        elif [[ ! $word =~ ^[[:alnum:]_@%+=:,./-]+$ ]]; then
            [[ $word =~ ^(-I|-L|-Wl,)? ]] && flag=${BASH_REMATCH[0]}
            word=$flag\"${word#"$flag"}\"
        fi
        words+=("$word")
    done
    printf '%s\n' "${words[*]}"
}

request=run links=true arguments=()
for argument; do
    case $argument in
    -show | -showme | --showme | -link[-_]info) request=show ;;
    -compile[-_]info) request=show links=false ;;
    -showme:* | --showme:*) request=${argument#*:} ;;
    -show-compile-info) request=compile ;;
    -show-link-info) request='link' ;;
    -cc=* | -cxx=* | -fc=* | -f77=* | -f90=*) choice=${argument#*=} ;;
    -profile=*) libraries=("-l${argument#*=}" "${libraries[@]}") ;;
    -mt_mpi) ;; # Intel's flag for what always holds here: threads may call the library
    -c | -S | -E | -M | -MM | -fsyntax-only) links=false arguments+=("$argument") ;;
    *) arguments+=("$argument") ;;
    esac
done
read -ra compiler <<< "$choice"

# These go before the user's flags, whose folders may hold another MPI.
compile_flags=("-I$prefix/@HEADERS@")
link_flags=("-L$prefix/lib" "-Wl,-rpath,$prefix/lib")
[[ $prefix != *,* ]] || link_flags=("-L$prefix/lib" -Xlinker -rpath -Xlinker "$prefix/lib") # -Wl splits
if [[ $choice == *gfortran* ]]; then
    compile_flags+=(-fallow-argument-mismatch) # or a program with mpif.h could not send two types
    link_flags+=("-Wl,--no-as-needed")         # or a profiler that only libmpifort calls is dropped
fi

# With a library to link, the compiler would take `mpicc -v` or a bare `mpicc` for a request to link.
[[ $request != run || ${arguments[*]:--v} != -v ]] || links=false
command=("${compiler[@]}" "${compile_flags[@]}")
! $links || command+=("${link_flags[@]}")
command+=(${arguments[@]+"${arguments[@]}"})
! $links || command+=("${libraries[@]}")

refuse() {
    echo "${0##*/}: $1" >&2
    exit 2
}

case $request in
run)
    [[ ! $(command -v "${compiler[0]}") -ef $self ]] ||
        refuse "the compiler \"$choice\" is this wrapper itself; set DUNLIN_@LANGUAGE@ to a real one"
    exec "${command[@]}"
    ;;
show) show "${command[@]}" ;;
command) show "${compiler[@]}" ;;
compile) show "${compile_flags[@]}" ;;
link) show "${link_flags[@]}" "${libraries[@]}" ;;
incdirs) show "$prefix/@HEADERS@" ;;
libdirs) show "$prefix/lib" ;;
libs) show "${libraries[@]#-l}" ;;
version) echo "Dunlin @PROJECT_VERSION@" ;;
*) refuse "cannot show \"$request\"; try command, compile, link, incdirs, libdirs, libs or version" ;;
esac
