! A simulation that asks a network for each cell's fluxes at every step: heat_flux flux.pt2
!
! Given column-major strides, Wick reads state(cell, variable) where it lies, as PyTorch's
! state[cell, variable]. The model writes its answer straight into `flux`; export.py shows how.
program heat_flux
  use, intrinsic :: iso_c_binding
  use wick
  implicit none

  integer(c_int64_t), parameter :: cells = 6, variables = 3, directions = 2, steps = 3
  real(c_float), target :: state(cells, variables), flux(cells, directions)
  integer(c_int64_t), target :: state_sizes(2), flux_sizes(2), column_major(2)
  type(wk_array) :: arrays(2)
  type(c_ptr) :: model, runner
  character(len=4096) :: path
  integer(c_int64_t) :: cell, variable, step

  call get_command_argument(1, path)
  call wk_check(wk_program_load(trim(path)//c_null_char, c_null_ptr, model))
  call wk_check(wk_runner_new(model, c_null_ptr, runner))

  state_sizes = shape(state)
  flux_sizes = shape(flux)
  column_major = [1_c_int64_t, cells]
  arrays(1) = wk_array(c_loc(state), wk_float32, 2, c_loc(state_sizes), c_loc(column_major))
  arrays(2) = wk_array(c_loc(flux), wk_float32, 2, c_loc(flux_sizes), c_loc(column_major))

  do concurrent(cell=1:cells, variable=1:variables)
    state(cell, variable) = real(cell, c_float)/real(variable, c_float)
  end do
  do step = 1, steps
    call wk_check(wk_runner_run(runner, arrays, size(arrays)))
    state(:, 1) = state(:, 1) + flux(:, 1) - flux(:, 2)
  end do
  do cell = 1, cells
    print '(*(f12.6))', state(cell, 1), flux(cell, :)
  end do

  call wk_runner_free(runner)
  call wk_program_free(model)
end program
