-- The system's clipboard.
local task = require("baton.task")

local M = {}

local TIMEOUT_MS = 5000

---Neovim's registers hold only text, so an image takes one of these tools. `display` names the variable
---without which a tool cannot work.
local IMAGE_TOOLS = {
	{ command = { "wl-paste", "--no-newline", "--type", "image/png" }, display = "WAYLAND_DISPLAY" },
	{ command = { "xclip", "-selection", "clipboard", "-target", "image/png", "-out" }, display = "DISPLAY" },
	{ command = { "pngpaste", "-" } },
}

---@param text string
---@return string place Where the text now is.
function M.copy(text)
	vim.fn.setreg('"', text)
	if vim.fn.has("clipboard") == 0 then
		return "the unnamed register"
	end
	vim.fn.setreg("+", text)
	return "the clipboard"
end

---@return string[]? command
local function image_command()
	for _, tool in ipairs(IMAGE_TOOLS) do
		if vim.fn.executable(tool.command[1]) == 1 and (not tool.display or vim.env[tool.display]) then
			return tool.command
		end
	end
end

---@return string? png
---@return string? problem
function M.image()
	local command = image_command()
	if not command then
		return nil, "Pasting an image takes wl-paste, xclip or pngpaste. For a file, use :Baton attach {file}"
	end
	local result = task.wait(function(resume)
		vim.system(command, { timeout = TIMEOUT_MS }, resume)
	end)
	-- When xclip itself owns the clipboard, it returns its text whatever type is asked for.
	if result.code ~= 0 or not vim.startswith(result.stdout, "\137PNG") then
		return nil, "The clipboard holds no image."
	end
	return result.stdout
end

return M
