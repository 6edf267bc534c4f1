-- The server's requests about the user's buffers.
local api = vim.api
local M = {}

local function is_file(buf) return api.nvim_buf_is_loaded(buf) and vim.bo[buf].buftype == "" end

---@return integer? buf The loaded buffer of that file, under any of its names.
function M.find(uri)
  local wanted = vim.fn.resolve(vim.uri_to_fname(uri))
  local files = vim.iter(api.nvim_list_bufs()):filter(is_file)
  return files:find(function(buf) return vim.fn.resolve(api.nvim_buf_get_name(buf)) == wanted end)
end

---Takes in what a command wrote to the file, unless that would mean asking the user.
function M.reload(buf)
  if is_file(buf) and not vim.bo[buf].modified and vim.o.autoread then vim.cmd("silent! checktime " .. buf) end
end

function M.read(params)
  local buf = M.find(params.uri)
  if not buf or not (vim.bo[buf].modified or vim.uv.fs_stat(api.nvim_buf_get_name(buf))) then return end
  M.reload(buf)
  local line_end = ({ unix = "\n", dos = "\r\n", mac = "\r" })[vim.bo[buf].fileformat]
  local text = table.concat(api.nvim_buf_get_lines(buf, 0, -1, false), line_end)
  local empty = text == "" and api.nvim_buf_call(buf, vim.fn.wordcount).bytes == 0 -- as against one blank line
  local ending = vim.bo[buf].endofline and not empty and line_end or ""
  return { text = text .. ending, version = api.nvim_buf_get_changedtick(buf) }
end

---Neovim's own handler skips a stale edit and still reports success.
function M.apply_edit(params, context)
  for _, change in ipairs(params.edit.documentChanges or {}) do
    local buf, version = M.find(change.textDocument.uri), change.textDocument.version
    if buf and version and version ~= api.nvim_buf_get_changedtick(buf) then return { applied = false } end
    change.textDocument.version = 0
  end
  local encoding = assert(vim.lsp.get_client_by_id(context.client_id)).offset_encoding
  local applied, problem = pcall(vim.lsp.util.apply_workspace_edit, params.edit, encoding)
  return { applied = applied, failureReason = problem }
end

function M.save(params)
  local buf = assert(M.find(params.uri), "The buffer has been closed")
  local fix = vim.bo[buf].fixendofline
  vim.bo[buf].fixendofline = false -- write what the user approved, and no more
  local saved, problem = pcall(api.nvim_buf_call, buf, function() vim.cmd("silent update") end)
  vim.bo[buf].fixendofline = fix
  assert(saved, problem)
end

function M.diagnostics(params)
  local buf, found = params.uri and M.find(params.uri), {}
  for _, item in ipairs((buf or not params.uri) and vim.diagnostic.get(buf) or {}) do
    local uri, severity = vim.uri_from_bufnr(item.bufnr), ({ "error", "warning", "info", "hint" })[item.severity]
    local fields =
      { uri = uri, line = item.lnum + 1, severity = severity, message = item.message, source = item.source }
    if item.source ~= "baton" then table.insert(found, fields) end
  end
  return { diagnostics = found }
end

return M
