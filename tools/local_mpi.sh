#!/bin/sh
# Usage: local_mpi.sh COMMAND...
# Runs a command with Open MPI set up for tests on one machine: root may use it, ranks may outnumber
# cores, and all traffic stays in shared memory and on loopback. Variables that are set already win.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1
# A rank that waits gives its core to one that has work.
export OMPI_MCA_mpi_yield_when_idle="${OMPI_MCA_mpi_yield_when_idle:-1}"
export OMPI_MCA_btl="${OMPI_MCA_btl:-self,vader}" OMPI_MCA_pml=ob1 OMPI_MCA_osc=sm
export OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm=isolated
# After a failure, mpirun would wait a second between the signals that it sends.
export OMPI_MCA_odls_base_sigkill_timeout=0
exec "$@"
