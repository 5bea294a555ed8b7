import { asUsers, withToken } from './users.mjs';

export default asUsers(withToken);
