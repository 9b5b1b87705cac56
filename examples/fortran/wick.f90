! The part of <wick/wick.h> that running a model takes, through ISO_C_BINDING.
module wick
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  implicit none
  private
  public :: wk_array, wk_float32, wk_float64, wk_check
  public :: wk_program_load, wk_program_free, wk_runner_new, wk_runner_free
  public :: wk_runner_run, wk_runner_run_into, wk_runner_output

  integer(c_int), parameter :: wk_float32 = 6, wk_float64 = 7

  type, bind(c) :: wk_array
    type(c_ptr) :: data
    integer(c_int) :: dtype, rank
    type(c_ptr) :: sizes, strides
  end type

  interface
    integer(c_int) function wk_program_load(path, options, program) bind(c)
      import
      character(kind=c_char), intent(in) :: path(*)
      type(c_ptr), value :: options
      type(c_ptr), intent(out) :: program
    end function

    subroutine wk_program_free(program) bind(c)
      import
      type(c_ptr), value :: program
    end subroutine

    integer(c_int) function wk_runner_new(program, options, runner) bind(c)
      import
      type(c_ptr), value :: program, options
      type(c_ptr), intent(out) :: runner
    end function

    subroutine wk_runner_free(runner) bind(c)
      import
      type(c_ptr), value :: runner
    end subroutine

    integer(c_int) function wk_runner_run(runner, inputs, input_count) bind(c)
      import
      type(c_ptr), value :: runner
      type(wk_array), intent(in) :: inputs(*)
      integer(c_int), value :: input_count
    end function

    integer(c_int) function wk_runner_run_into(runner, inputs, input_count, outputs, &
                                               output_count) bind(c)
      import
      type(c_ptr), value :: runner
      type(wk_array), intent(in) :: inputs(*), outputs(*)
      integer(c_int), value :: input_count, output_count
    end function

    integer(c_int) function wk_runner_output(runner, index, output) bind(c)
      import
      type(c_ptr), value :: runner
      integer(c_int), value :: index
      type(wk_array), intent(out) :: output
    end function

    type(c_ptr) function wk_error_message() bind(c)
      import
    end function

    integer(c_size_t) function strlen(text) bind(c)
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  ! Stops the program with Wick's message unless the status is success.
  subroutine wk_check(status)
    integer(c_int), intent(in) :: status
    character(kind=c_char), pointer :: message(:)
    if (status == 0) return
    call c_f_pointer(wk_error_message(), message, [strlen(wk_error_message())])
    write (error_unit, '(*(a))') message
    stop 1
  end subroutine
end module
