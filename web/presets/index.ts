/** Routes for common backends, made of public config alone. */

export { type FormsOptions, forms } from './forms/index.js';
export { graphql } from './graphql/index.js';
export { pocketbase } from './pocketbase/index.js';
export { supabase } from './supabase/index.js';
