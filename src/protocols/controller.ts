import { applyDecorators, Catch, Controller, UseFilters, UseGuards } from '@nestjs/common';
import { ApiExcludeController } from '@nestjs/swagger';
import { AccessGuard } from '../api/http/access.guard.js';
import { ErrorFilter } from '../api/http/error.filter.js';

/** For another protocol's routes, whose errors have its shape and which stay out of the OpenAPI document. */
export function ProtocolController(errorBody: ErrorFilter['bodyOf']): ClassDecorator {
  @Catch()
  class ProtocolErrorFilter extends ErrorFilter {
    protected override bodyOf = errorBody;
  }
  return applyDecorators(Controller(), ApiExcludeController(), UseGuards(AccessGuard), UseFilters(ProtocolErrorFilter));
}
