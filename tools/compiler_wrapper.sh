#!/bin/bash
# Runs a compiler with the flags for Dunlin's headers and library. The build fills in the values
# between at signs once for each of mpicc, mpicxx and the others. The rest is found from where
# this file lies, so an installation can be moved.
set -eu
prefix=$(dirname "$(dirname "$(readlink -f "$0")")")
choice=${DUNLIN_@LANGUAGE@:-${MPICH_@LANGUAGE@:-${OMPI_@LANGUAGE@:-${I_MPI_@LANGUAGE@:-@COMPILER@}}}}
compile_flags=("-I$prefix/@HEADERS@")
run_path=("-Wl,-rpath,$prefix/lib")
[[ $prefix != *,* ]] || run_path=(-Xlinker -rpath -Xlinker "$prefix/lib") # -Wl splits at commas
read -ra libraries <<< '@LIBRARIES@'
link_flags=("-L$prefix/lib" "${run_path[@]}" "${libraries[@]}")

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

action=exec links=true arguments=()
for argument; do
    case $argument in
    -show | -showme | --showme | -link[-_]info) action=show ;;
    -compile[-_]info) action=show links=false ;;
    -showme:compile | --showme:compile | -show-compile-info) show "${compile_flags[@]}" && exit ;;
    -showme:link | --showme:link | -show-link-info) show "${link_flags[@]}" && exit ;;
    -showme:incdirs | --showme:incdirs) show "$prefix/@HEADERS@" && exit ;;
    -showme:libdirs | --showme:libdirs) show "$prefix/lib" && exit ;;
    -showme:version | --showme:version) echo "Dunlin @PROJECT_VERSION@" && exit ;;
    -cc=* | -cxx=* | -fc=* | -f77=* | -f90=*) choice=${argument#*=} ;;
    -c | -S | -E | -M | -MM | -fsyntax-only) links=false arguments+=("$argument") ;;
    *) arguments+=("$argument") ;;
    esac
done

# With a library to link, the compiler would take `mpicc -v` or a bare `mpicc` for a request to link.
if [[ $action == exec && ${arguments[*]:--v} == -v ]] || ! $links; then
    link_flags=()
fi
read -ra compiler <<< "$choice"
if [[ $choice == *gfortran* ]]; then
    # Without the first, a program that includes mpif.h could not send two types. Without the
    # second, the linker would drop a profiler that only libmpifort calls.
    compiler+=(-fallow-argument-mismatch ${link_flags[@]+"-Wl,--no-as-needed"})
fi
"$action" "${compiler[@]}" "${compile_flags[@]}" ${arguments[@]+"${arguments[@]}"} \
    ${link_flags[@]+"${link_flags[@]}"}
